"""What a long-running Berth process is made of: flags, signals, informer, election and tunnel."""
