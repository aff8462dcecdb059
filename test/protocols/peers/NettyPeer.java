// The seq protocol on Netty: `serve PORT` echoes, out of order; `call PORT` makes calls and checks the echoes.
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import io.netty.handler.codec.LengthFieldPrepender;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;

public final class NettyPeer {
  private static final int CALLS = 1000;

  /** Frames reach `onFrame` as the sequence number and the body. */
  private static ChannelInitializer<Channel> framing(BiConsumer<ChannelHandlerContext, ByteBuf> onFrame) {
    return new ChannelInitializer<Channel>() {
      @Override
      protected void initChannel(Channel channel) {
        channel.pipeline().addLast(new LengthFieldBasedFrameDecoder(1 << 26, 0, 4, 0, 4), new LengthFieldPrepender(4));
        channel.pipeline().addLast(new ChannelInboundHandlerAdapter() {
          @Override
          public void channelRead(ChannelHandlerContext context, Object frame) {
            onFrame.accept(context, (ByteBuf) frame);
          }
        });
      }
    };
  }

  private static void serve(int port) throws InterruptedException {
    new ServerBootstrap()
        .group(new NioEventLoopGroup(1))
        .channel(NioServerSocketChannel.class)
        .option(ChannelOption.SO_REUSEADDR, true)
        .childHandler(framing((context, frame) -> context.executor().schedule(
            () -> context.writeAndFlush(frame), frame.getInt(0) & 1, TimeUnit.MILLISECONDS)))
        .bind("127.0.0.1", port).sync().channel().closeFuture().sync();
  }

  private static ByteBuf request(int number) {
    byte[] body = new byte[number % 100 == 0 ? 200_000 : number - 1];
    new Random(number).nextBytes(body);
    return Unpooled.buffer().writeInt(number).writeBytes(body);
  }

  private static boolean call(int port) throws InterruptedException {
    BlockingQueue<ByteBuf> replies = new LinkedBlockingQueue<>();
    Channel channel = new Bootstrap()
        .group(new NioEventLoopGroup(1))
        .channel(NioSocketChannel.class)
        .handler(framing((context, frame) -> replies.add(frame)))
        .connect("127.0.0.1", port).sync().channel();
    for (int number = 1; number <= CALLS; ++number) channel.writeAndFlush(request(number));
    for (int number = 1; number <= CALLS; ++number) {
      ByteBuf reply = replies.poll(60, TimeUnit.SECONDS);
      if (reply == null || !reply.equals(request(number))) {
        System.err.println("reply " + number + " is missing or wrong");
        return false;
      }
      reply.release();
    }
    return true;
  }

  public static void main(String[] arguments) {
    // Netty's threads would keep the program alive after a failure.
    int status = 1;
    try {
      int port = Integer.parseInt(arguments[1]);
      if (arguments[0].equals("serve")) serve(port);
      else if (call(port)) status = 0;
    } catch (Exception failure) {
      failure.printStackTrace();
    }
    System.exit(status);
  }
}
