"""Work on a deployment's own files and servers, from outside its processes."""
