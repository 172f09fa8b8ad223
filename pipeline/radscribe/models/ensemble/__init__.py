"""What a teacher knows beyond one network: probes on frozen backbones, and further networks."""
