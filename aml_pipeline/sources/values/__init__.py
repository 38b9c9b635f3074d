"""What cells mean, however people spell them. Each reader rejects the rows that it cannot read."""
