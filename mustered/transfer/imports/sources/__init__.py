"""One reader for each tracker that items can be imported from."""
