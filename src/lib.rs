//! A thread pool and scheduler in which no failure goes unseen.
