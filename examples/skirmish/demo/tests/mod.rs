mod args;
mod report;
