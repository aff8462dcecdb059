sources += files(
)
subdir('simulation')
