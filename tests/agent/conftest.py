from tests.agent.bench import bench

__all__ = ["bench"]
