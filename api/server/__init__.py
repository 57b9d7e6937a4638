"""The REST API and the web page. The server only moves bytes; children read and make them."""
