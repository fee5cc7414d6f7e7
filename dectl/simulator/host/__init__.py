"""The runtime around one deployment's code.

It runs under the user's interpreter, Python 3.9 or later, where dectl need not be installed.
So its modules import each other relatively, and nothing else of dectl.
"""
