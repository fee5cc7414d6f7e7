"""What a project asks for: its objects, its settings and its test cases."""
