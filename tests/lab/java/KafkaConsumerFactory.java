package org.apache.pinot.plugin.stream.kafka30;

import java.util.HashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.VoidDeserializer;
import org.apache.pinot.spi.stream.LongMsgOffset;
import org.apache.pinot.spi.stream.OffsetCriteria;
import org.apache.pinot.spi.stream.StreamConfig;
import org.apache.pinot.spi.stream.StreamConsumerFactory;
import org.apache.pinot.spi.stream.StreamMetadataProvider;
import org.apache.pinot.spi.stream.StreamPartitionMsgOffset;

/**
 * The mixed lab has no Kafka plugin for its controller, which needs one only to list partitions and their ends.
 * This class answers those questions from the real Kafka, under the name that the controller looks for.
 */
public final class KafkaConsumerFactory extends StreamConsumerFactory {
  @Override
  public StreamMetadataProvider createPartitionMetadataProvider(String clientId, int partition) {
    return new Lookups(_streamConfig, partition);
  }

  @Override
  public StreamMetadataProvider createStreamMetadataProvider(String clientId) {
    return new Lookups(_streamConfig, 0);
  }

  private static final class Lookups implements StreamMetadataProvider {
    private final KafkaConsumer<Void, Void> consumer;
    private final TopicPartition partition;

    Lookups(StreamConfig stream, int number) {
      Properties client = new Properties();
      client.put("bootstrap.servers", stream.getStreamConfigsMap().get("stream.kafka.broker.list"));
      consumer = new KafkaConsumer<>(client, new VoidDeserializer(), new VoidDeserializer());
      partition = new TopicPartition(stream.getTopicName(), number);
    }

    @Override
    public int fetchPartitionCount(long timeout) {
      return consumer.partitionsFor(partition.topic()).size();
    }

    @Override
    public Set<Integer> fetchPartitionIds(long timeout) {
      Set<Integer> ids = new HashSet<>();
      consumer.partitionsFor(partition.topic()).forEach(info -> ids.add(info.partition()));
      return ids;
    }

    @Override
    public StreamPartitionMsgOffset fetchStreamPartitionOffset(OffsetCriteria wanted, long timeout) {
      if (wanted.isLargest()) {
        return new LongMsgOffset(consumer.endOffsets(List.of(partition)).get(partition));
      }
      if (wanted.isSmallest()) {
        return new LongMsgOffset(consumer.beginningOffsets(List.of(partition)).get(partition));
      }
      throw new UnsupportedOperationException("The mixed lab can start only at the smallest or largest offset");
    }

    @Override
    public boolean supportsOffsetLag() {
      return false;
    }

    @Override
    public void close() {
      consumer.close();
    }
  }
}
