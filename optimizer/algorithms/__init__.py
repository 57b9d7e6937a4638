"""From a collective to its hops and blocks: the textbook algorithms, and what `auto` builds."""
