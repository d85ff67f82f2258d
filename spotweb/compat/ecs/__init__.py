"""Seeweb ECS, under /ecs/v2."""
