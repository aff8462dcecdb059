subdir('simulation')
