"""Every way to change a document, each as a function from the document to an `Edit`."""
