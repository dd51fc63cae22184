"""What the window, the command line and scripts call: one function for each job."""
