"""What Ingle needs of PyTorch beyond its public interface."""
