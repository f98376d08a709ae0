import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes made-up orders to Kafka. Arguments: the broker, then one of
 * "send TOPIC ROWS PARTITIONS", "trickle TOPIC,TOPIC PER_SECOND PARTITIONS", "expire TOPIC PARTITION OFFSET"
 * "grow TOPIC PARTITIONS", "delete PREFIX,PREFIX", or "file TOPIC PATH" for a file in which each line is a partition,
 * a space and a message.
 */
public final class Feed {
  private static final int PARTITIONS = 3;
  private static final int CUSTOMERS = 500;

  private final Properties client = new Properties();
  private final Random random = new Random(1);
  // Counting up from the clock keeps ids apart between runs.
  private long nextId = System.currentTimeMillis() * 1000;

  private Feed(String broker) {
    client.put("bootstrap.servers", broker);
    // If a new partition refuses the first batch and takes the second, Kafka never takes the first.
    client.put("max.in.flight.requests.per.connection", "1");
  }

  public static void main(String[] args) throws Exception {
    run(args);
  }

  public static void run(String[] args) throws Exception {
    Feed feed = new Feed(args[0]);
    if (args[1].equals("delete")) {
      feed.delete(List.of(args[2].split(",")));
      return;
    }
    if (args[1].equals("file")) {
      feed.sendFile(args[2], Path.of(args[3]));
      return;
    }
    int first = Integer.parseInt(args[3]);
    if (args[1].equals("grow")) {
      feed.grow(args[2], first);
      return;
    }
    int second = Integer.parseInt(args[4]);
    switch (args[1]) {
      case "send" -> feed.createAndSend(args[2], first, second);
      case "trickle" -> feed.trickle(args[2].split(","), first, second);
      case "expire" -> feed.expire(new TopicPartition(args[2], first), second);
      default -> throw new IllegalArgumentException("No such command: " + args[1]);
    }
  }

  private void create(String topic) throws Exception {
    try (Admin admin = Admin.create(client)) {
      if (!admin.listTopics().names().get().contains(topic)) {
        admin.createTopics(List.of(new NewTopic(topic, PARTITIONS, (short) 1))).all().get();
      }
    }
  }

  private void sendFile(String topic, Path file) throws Exception {
    create(topic);
    try (var producer = producer()) {
      for (String line : Files.readAllLines(file)) {
        String[] parts = line.split(" ", 2);
        producer.send(new ProducerRecord<>(topic, Integer.valueOf(parts[0]), null, parts[1]));
      }
    }
  }

  private void createAndSend(String topic, int rows, int partitions) throws Exception {
    create(topic);
    long start = System.currentTimeMillis() - rows;
    try (var producer = producer()) {
      for (int row = 0; row < rows; row++) {
        producer.send(order(topic, partitions, start + row));
      }
    }
  }

  private void trickle(String[] topics, int perSecond, int partitions) throws InterruptedException {
    try (var producer = producer()) {
      while (true) {
        for (String topic : topics) {
          producer.send(order(topic, partitions, System.currentTimeMillis()));
        }
        // At least a millisecond apart, so that an upsert never has to break a tie.
        Thread.sleep(Math.max(2, 1000 / perSecond));
      }
    }
  }

  private void grow(String topic, int partitions) throws Exception {
    try (Admin admin = Admin.create(client)) {
      admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
    }
  }

  private void expire(TopicPartition partition, long offset) throws Exception {
    try (Admin admin = Admin.create(client)) {
      admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset))).all().get();
    }
  }

  private void delete(List<String> prefixes) throws Exception {
    try (Admin admin = Admin.create(client)) {
      var topics = admin.listTopics().names().get().stream();
      admin.deleteTopics(topics.filter(topic -> prefixes.stream().anyMatch(topic::startsWith)).toList()).all().get();
    }
  }

  private KafkaProducer<String, String> producer() {
    return new KafkaProducer<>(client, new StringSerializer(), new StringSerializer());
  }

  /** A customer always goes to the same partition, as upsert requires. */
  private ProducerRecord<String, String> order(String topic, int partitions, long time) {
    int customer = random.nextInt(CUSTOMERS);
    String row = "{\"id\":%s,\"customer\":%s,\"city\":\"city%s\",\"amount\":%s,\"ts\":%s}"
        .formatted(nextId++, customer, random.nextInt(40), random.nextInt(10_000), time);
    return new ProducerRecord<>(topic, customer % partitions, null, row);
  }
}
