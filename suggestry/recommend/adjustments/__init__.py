"""What changes a list once it is retrieved. An adjustment takes a request and candidates, and gives candidates."""
