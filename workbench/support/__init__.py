"""What any program needs: errors, progress, files, processes and pictures."""
