"""What an episode's steps start from: earlier versions, and its data stage."""
