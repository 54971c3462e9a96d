"""The actions that an agent can ask for, shown as files under /workflows."""
