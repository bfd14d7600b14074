"""What a project asks of a scan: its settings, sizes, budgets, waivers and baseline."""
