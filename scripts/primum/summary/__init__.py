"""`summary.json`, written from the certificate."""
