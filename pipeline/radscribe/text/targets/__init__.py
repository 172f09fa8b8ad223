"""What models are taught to say, worked out from reports. No torch is needed here."""
