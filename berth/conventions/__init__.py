"""The rules, labels and annotations on which two or more services must agree. No I/O."""
