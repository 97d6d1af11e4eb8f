"""What every request passes through: authentication, flow control, authorization and the audit log."""
