import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/**
 * Calls the static method "run" of the class in its argument, once for each connection. A request is the
 * arguments with a zero byte between them. The reply is "Done", or what went wrong.
 */
public final class Resident {
  private Resident() {}

  public static void main(String[] args) throws Exception {
    Method run = Class.forName(args[0]).getMethod("run", String[].class);
    try (var listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"))) {
      System.out.println("Role started on port " + listener.getLocalPort() + ".");
      while (true) {
        Socket client = listener.accept();
        new Thread(() -> serve(client, run)).start();
      }
    }
  }

  private static void serve(Socket client, Method run) {
    try (client; var reply = new PrintStream(client.getOutputStream(), true, StandardCharsets.UTF_8)) {
      String[] arguments = new String(client.getInputStream().readAllBytes(), StandardCharsets.UTF_8).split("\0");
      try {
        run.invoke(null, (Object) arguments);
        reply.print("Done");
      } catch (ReflectiveOperationException failure) {
        failure.printStackTrace(reply);
      }
    } catch (IOException failure) {
      failure.printStackTrace();
    }
  }
}
