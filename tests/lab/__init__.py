"""Real Pinot clusters, ZooKeeper and Kafka on loopback, for the demo and the tests."""
