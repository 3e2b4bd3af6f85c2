"""What a person or a program asks for. Every front door goes through `api.Commands`."""
