"""What a picture holds: one call, or a stretch of one, as boxes and arrows.

outline     the tree of calls as it is shown, and how a name finds its place in it
boxes       the words and the size of each box
stretches   which boxes share a picture, and the arrows between them
options     the arguments of draw and explain, checked and looked up
panels      which stretches a still picture shows
"""
