def refinements(*a):
    return []
