"""The routes of features that need rows of their own. `populate` returns those rows' ids."""

from tests.access.areas import answers, evaluations, fabrications, forges, mcp, monitoring, telegram

AREAS = (mcp, forges, telegram, fabrications, answers, evaluations, monitoring)
