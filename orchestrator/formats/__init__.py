"""What file formats mean, for reading corpora and for translating documents alike."""
