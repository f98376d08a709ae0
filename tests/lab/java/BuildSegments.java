import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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
 * Builds archives. Arguments: config, schema and folder, then either "days DAYS ROWS_A_DAY PREFIX" for made-up orders
 * of each past day, or the same with "changed" for "days" to have one amount of each day differ, or
 * "file PATH NAME" for the rows in a file of JSON lines.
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
    var settings = new SegmentGeneratorConfig(table, schema);
    settings.setOutDir(args[2]);
    if (args[3].equals("file")) {
      build(settings, args[5], read(Path.of(args[4])));
      return;
    }
    LocalDate today = LocalDate.now(ZoneOffset.UTC);
    for (LocalDate day : today.minusDays(Integer.parseInt(args[4])).datesUntil(today).toList()) {
      List<GenericRow> rows = orders(day, Integer.parseInt(args[5]));
      if (args[3].equals("changed")) {
        rows.get(rows.size() / 2).putValue("amount", -1);
      }
      build(settings, args[6] + "_" + day, rows);
    }
  }

  private static void build(SegmentGeneratorConfig settings, String name, List<GenericRow> rows) throws Exception {
    settings.setSegmentName(name);
    var builder = new SegmentIndexCreationDriverImpl();
    builder.init(settings, new GenericRowRecordReader(rows));
    builder.build();
    File segment = builder.getOutputDirectory();
    TarCompressionUtils.createCompressedTarFile(segment, new File(segment + ".tar.gz"));
  }

  private static List<GenericRow> read(Path file) throws Exception {
    List<GenericRow> rows = new ArrayList<>();
    for (String line : Files.readAllLines(file)) {
      GenericRow row = new GenericRow();
      Map<?, ?> cells = JsonUtils.stringToObject(line, Map.class);
      cells.forEach((column, cell) -> row.putValue((String) column, cell instanceof List<?> list ? list.toArray() : cell));
      rows.add(row);
    }
    return rows;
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
