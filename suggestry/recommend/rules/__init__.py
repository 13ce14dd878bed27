"""Editors' rules, which exclude, require, boost, pin and cap items in served lists."""
