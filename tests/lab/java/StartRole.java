import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.apache.pinot.spi.env.PinotConfiguration;
import org.apache.pinot.spi.services.ServiceStartable;

/** Runs one Pinot role. Arguments: the class of its starter, and a file of key=value lines. */
public final class StartRole {
  private StartRole() {}

  public static void main(String[] args) throws InterruptedException {
    try {
      Map<String, Object> settings = new TreeMap<>();
      for (String line : Files.readAllLines(Path.of(args[1]))) {
        int split = line.indexOf('=');
        settings.put(line.substring(0, split), line.substring(split + 1));
      }
      ServiceStartable role = Class.forName(args[0]).asSubclass(ServiceStartable.class).getConstructor().newInstance();
      role.init(new PinotConfiguration(settings));
      role.start();
      // As under pinot-admin.sh, SIGTERM makes the role leave its cluster in good order.
      Runtime.getRuntime().addShutdownHook(new Thread(role::stop));
    } catch (Throwable failure) {
      // Pinot's own threads would keep a half-started role alive.
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    System.out.println("Role started");
    Thread.sleep(Long.MAX_VALUE);
  }
}
