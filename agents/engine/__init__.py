"""What makes steps durable: history, locks, leases, the queue and the workers."""
