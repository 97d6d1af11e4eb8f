"""Generated from protos/ by `make protos`. Import the messages from `berth.api`."""
