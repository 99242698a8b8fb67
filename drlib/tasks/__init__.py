"""What a robot observes and is rewarded for, and adapters to Gymnasium and SB3."""
