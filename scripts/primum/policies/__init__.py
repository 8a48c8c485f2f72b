"""Rules, the policies made of them, and policy.json."""
