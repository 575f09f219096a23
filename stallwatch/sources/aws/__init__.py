"""SQS and CloudWatch."""
