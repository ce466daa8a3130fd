apiVersion: v2
name: hermes-egress
description: A team's egress proxy, which swaps agents' tokens for the real API keys
version: 0.1.0
