"""From the data folder of `up` to Postgres, Kafka and a blob store."""
