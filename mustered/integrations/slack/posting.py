from mustered.integrations.posting import chore as chore
