"""The hub's pages for people: browsing, leaderboards, analyses and an SQL console. Nothing here writes."""
