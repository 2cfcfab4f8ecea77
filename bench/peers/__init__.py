"""The main job as a user of each peer would write it. These run as processes of their own."""
