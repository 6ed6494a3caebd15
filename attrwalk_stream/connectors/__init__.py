"""Sources of records (files, standard input and Kafka), and their read positions."""
