"""Import the events that Kinesis Firehose delivers to S3."""
