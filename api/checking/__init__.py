"""`graphlift check`: reads programs and saved graphs, runs none of them, and lists what graphlift lacks."""
