"""Which faces show one person, when nobody is enrolled.

`embeddings` turns faces into bytes that can be stored or sent. `linkage` groups those, `selection`
picks among them, and `photos` does the first two for a caller's own photos.
"""
