from agents.accounts.actions.tokens import issue_token


def create_token(user):
    return issue_token(user, by=user)[1]
