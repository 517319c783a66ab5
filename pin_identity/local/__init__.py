"""Private PostgreSQL and Kafka servers, for `dev`, the tests and the benchmarks."""
