"""Further learners, each the example of its hooks. They use only names that `alchemy_agents` exports."""
