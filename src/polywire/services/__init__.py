"""The operations other than generation. Each is a flow, spelled for each platform's REST API."""
