import java.io.File;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.pinot.common.utils.TarCompressionUtils;
import org.apache.pinot.segment.local.segment.creator.impl.SegmentIndexCreationDriverImpl;
import org.apache.pinot.segment.local.segment.readers.GenericRowRecordReader;
import org.apache.pinot.segment.spi.creator.SegmentGeneratorConfig;
import org.apache.pinot.spi.config.table.TableConfig;
import org.apache.pinot.spi.data.Schema;
import org.apache.pinot.spi.data.readers.GenericRow;
import org.apache.pinot.spi.utils.JsonUtils;

/**
 * Builds an archive of made-up orders for each past day.
 * Arguments: config, schema, folder, days, rows a day, and the start of each name.
 */
public final class BuildSegments {
  private static final long MILLIS_A_DAY = 24L * 60 * 60 * 1000;

  private BuildSegments() {}

  public static void main(String[] args) throws Exception {
    run(args);
    // Pinot leaves threads behind.
    System.exit(0);
  }

  public static void run(String[] args) throws Exception {
    TableConfig table = JsonUtils.stringToObject(args[0], TableConfig.class);
    Schema schema = Schema.fromString(args[1]);
    LocalDate today = LocalDate.now(ZoneOffset.UTC);
    for (LocalDate day : today.minusDays(Integer.parseInt(args[3])).datesUntil(today).toList()) {
      SegmentGeneratorConfig settings = new SegmentGeneratorConfig(table, schema);
      settings.setSegmentName(args[5] + "_" + day);
      settings.setOutDir(args[2]);
      var builder = new SegmentIndexCreationDriverImpl();
      builder.init(settings, new GenericRowRecordReader(orders(day, Integer.parseInt(args[4]))));
      builder.build();
      File segment = builder.getOutputDirectory();
      TarCompressionUtils.createCompressedTarFile(segment, new File(segment + ".tar.gz"));
    }
  }

  private static List<GenericRow> orders(LocalDate day, int count) {
    long midnight = day.toEpochDay() * MILLIS_A_DAY;
    Random random = new Random(midnight);
    return IntStream.range(0, count).mapToObj(index -> {
      GenericRow order = new GenericRow();
      order.putValue("id", midnight + index);
      order.putValue("ts", midnight + MILLIS_A_DAY * index / count);
      order.putValue("customer", random.nextInt(500));
      order.putValue("city", "city" + random.nextInt(40));
      order.putValue("amount", random.nextInt(10_000));
      return order;
    }).toList();
  }
}
